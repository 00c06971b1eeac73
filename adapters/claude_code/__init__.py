"""The plugin for Claude Code, and its installer."""
