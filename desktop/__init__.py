"""The desktop of GurtOS Personal. It accesses the service only through `box.client`."""
