"""Each command's arguments and help. A command imports its module only when it runs."""
