"""The bridge to DataFrames: PySpark's own client in front, Sail behind, and Vonk's tasks for files.

The client believes that it talks to a Spark Connect server. `service` is that server, within the
driver. It keeps files, views and caches to itself, and hands Sail queries whose only inputs are
Arrow files in scratch space.

    installed, private                 serving the installed client through the `pyspark` alias
    session, readwriter, frames,       what programs call
      creation, labeled_point
    service, catalog, tables, caching, the server: its views, tables and caches, and SQL's commands
      statements
    queries, partitioning, demand,     running a plan: what it reads, and getting that to Sail
      file_names, binding, staging
    sources, rows, files/              data that Vonk's tasks produce, consume and convert
    differences/                       where Sail's answer is not Spark's, and what is done about it
    connection, sail, sail_main        Sail's process
    plans, tokens                      reading and building plans and SQL text
"""
