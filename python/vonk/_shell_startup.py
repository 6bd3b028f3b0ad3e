"""What `vonk shell` runs before the first prompt. Its names become the user's globals."""

import os

from vonk import SparkContext  # noqa: F401

try:
    from pyspark.sql import SparkSession, SQLContext

    spark = SparkSession.builder.getOrCreate()
except Exception as error:
    # Python would print the error and carry on to a prompt that has no context.
    os.write(2, f"vonk shell: {error}\n".encode())
    os._exit(1)

sc = spark.sparkContext
sqlContext = SQLContext(sc, spark)
print(f"Vonk is ready on {sc.master} as {sc.applicationId}.")
print("The SparkContext is `sc`, and the SparkSession is `spark`.")

if os.path.isfile(os.environ.get("VONK_USER_PYTHONSTARTUP", "")):
    with open(os.environ["VONK_USER_PYTHONSTARTUP"], "rb") as _file:
        exec(compile(_file.read(), _file.name, "exec"))
