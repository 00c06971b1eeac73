"""The extension for the pi coding agent, and its installer."""
