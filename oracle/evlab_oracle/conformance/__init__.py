"""Given the scenario, was this the one legal next event? docs/spec/events.md orders them.

Nothing here invents a run. The log says whose turn it is and what was drawn; the state then fixes
each event of that turn, and `Log.expect` demands it in the name of a rule. State changes only after
the event that shows the change, so it is right wherever the log stops or goes wrong.

It keeps no figures and shares no state with the accounts, which have accepted every event it gets.
"""
