"""Users' files as tables, read and written by Vonk's tasks in Spark's manner.

reading, writing        a table's files: partitions of work, save modes and the commit
listing                 finding the files, and the columns in their folders' names
parquet, csv, json, text    the formats, over `format` and `options`
dialect                 the grammar of CSV
lines                   text files as blocks of whole lines
parsing, printing, times    values from text, values as text, and patterns of dates
storage                 Vonk's own file systems: local, S3 and HDFS
"""
