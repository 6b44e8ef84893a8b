"""Soak test that runs simulated players against a server on the loopback interface while injecting faults.

The players connect over SSH or as browsers, and play short rated games and Swiss tournaments. One more client sends
requests at the maximum rate that the server allows. The injected faults are a locked database, a full disk, suspended
processes, `loa club pause` and SIGKILL. Most faults last longer than the time on a player's clock.

Each player moves within a fraction of a second, and logs every action. The exit status is 1 if a game has a result that
no logged action caused. The test requires Linux.
"""
