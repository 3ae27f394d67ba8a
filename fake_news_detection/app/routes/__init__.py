"""The app's addresses under /api, a file for each screen. Only /api/score and /api/mark are for other programs."""
