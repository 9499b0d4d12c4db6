<?xml version="1.0" encoding="UTF-8"?>
<!-- The shuffle and the application master listen on every interface, whatever is set here.
     So cluster.py runs YARN in a network namespace that has only loopback. -->
<configuration>
  <property><name>yarn.resourcemanager.hostname</name><value>127.0.0.1</value></property>
  <property><name>yarn.nodemanager.hostname</name><value>127.0.0.1</value></property>
  <property><name>yarn.nodemanager.aux-services</name><value>mapreduce_shuffle</value></property>
  <property><name>yarn.resourcemanager.scheduler.class</name><value>org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler</value></property>
  <property><name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name><value>200</value></property>
  <property><name>yarn.nodemanager.log-dirs</name><value>@HOME@/logs/containers</value></property>
  <!-- Room for two application masters, and a task on each core. -->
  <property><name>yarn.nodemanager.resource.memory-mb</name><value>@MEMORY@</value></property>
  <property><name>yarn.scheduler.minimum-allocation-mb</name><value>256</value></property>
  <property><name>yarn.scheduler.maximum-allocation-mb</name><value>@MEMORY@</value></property>
  <property><name>yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage</name><value>99</value></property>
</configuration>
