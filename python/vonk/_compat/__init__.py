"""What real PySpark programs touch beyond the RDD API. Nothing here is needed by new code."""
