"""One file a command: `add_to` declares its flags, and its handler imports the API only when it runs."""
