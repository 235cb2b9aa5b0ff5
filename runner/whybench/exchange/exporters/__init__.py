"""A round in the formats that other tools read, with nothing in it that should stay at home."""
