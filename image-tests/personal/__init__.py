"""GurtOS Personal, from its ISO to a task that is kept and undone, and through an update.

The tests share one running machine: a snapshot of a desktop takes minutes to save and to load.
They run in the order of their files' names, and the update, which ends the session, comes last.
"""
