"""The bridge to DataFrames: PySpark's own client in front, Sail behind, and Vonk's tasks for files.

The client believes that it talks to a Spark Connect server. `service` is that server, within the
driver. It keeps files, views and caches to itself, and hands Sail queries whose only inputs are
Arrow files in scratch space.

    installed, private                 serving the installed client through the `pyspark` alias
    session, frames, creation          what programs call
    service, catalog, statements       the server, its views and tables, and SQL's commands
    queries, demand, staging           running a plan: what it reads, and getting that to Sail
    sources, rows, files/              data that Vonk's tasks produce, consume and convert
    differences, amend, repairs        where Sail's answer is not Spark's, and what is done about it
    connection, sail, sail_main        Sail's process
    plans, tokens                      reading and building plans and SQL text
"""
