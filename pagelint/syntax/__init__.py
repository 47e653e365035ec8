"""Questions about the code around a site: its statement, its names, where its value goes."""
