"""Model providers: their routes, their wire formats and their prices."""
