"""`devfarm dashboard`: the farm in a browser, through its API alone."""
