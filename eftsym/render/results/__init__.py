"""What each command returns: frozen data, with the report and the picture that show it. `api` fills in the data."""
