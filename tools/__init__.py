"""Development tools that `./just` runs. They are not installed."""
