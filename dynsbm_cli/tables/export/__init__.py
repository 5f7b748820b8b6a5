"""Networks with their groups, in the formats of other tools."""
