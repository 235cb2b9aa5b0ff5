"""Reads users' files in whatever form they were saved, writes ours safely, and asks the hub."""
