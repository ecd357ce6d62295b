"""Follows an exact log through the scenario's steps and resources, as docs/events.md orders them.

Nothing here invents a run. The log says whose turn it is and what was drawn; the state then fixes
each event of that turn, and `Log.expect` demands it in the name of a rule. State changes only after
the event that shows the change, so it is right wherever the log stops or goes wrong.
"""
