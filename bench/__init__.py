"""Speed, as ratios against floors and recipes that are measured in the same run."""
