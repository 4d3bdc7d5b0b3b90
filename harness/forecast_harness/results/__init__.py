"""From finished studies to the leaderboard and the other tables, and their files."""
