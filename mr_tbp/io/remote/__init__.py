"""Files on S3 and HDFS."""
