"""Who may see and start what: a user on their own machine, or one of many visitors to a host's."""
