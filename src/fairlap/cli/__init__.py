"""The command line. Each command is one small file that parses, calls and prints, and imports only when it runs."""
