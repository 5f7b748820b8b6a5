"""When rates shifted, and when groups were born, ended, split or merged."""
