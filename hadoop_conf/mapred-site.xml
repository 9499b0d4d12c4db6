<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>mapreduce.framework.name</name><value>@FRAMEWORK@</value></property>
  <property><name>mapreduce.application.classpath</name><value>@CLASSPATH@</value></property>
  <property><name>mapreduce.jobtracker.staging.root.dir</name><value>@HOME@/data/staging</value></property>
  <property><name>mapreduce.local.map.tasks.maximum</name><value>@CORES@</value></property>
  <property><name>mapreduce.local.reduce.tasks.maximum</name><value>@CORES@</value></property>
  <property><name>mapreduce.admin.map.child.java.opts</name><value>@JAVA@</value></property>
  <property><name>mapreduce.admin.reduce.child.java.opts</name><value>@JAVA@</value></property>
  <property><name>yarn.app.mapreduce.am.admin-command-opts</name><value>@JAVA@</value></property>
  <!-- Jobs are short, so do not wait a second between steps. -->
  <property><name>yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms</name><value>200</value></property>
  <property><name>mapreduce.job.reduce.slowstart.completedmaps</name><value>1.0</value></property>
</configuration>
