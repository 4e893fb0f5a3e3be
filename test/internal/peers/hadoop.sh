#!/bin/sh
# Stands in for the hadoop, mapred and yarn scripts of Apache's archive, which Maven Central lacks.
set -eu
home=$(dirname "$(dirname "$(readlink -f "$0")")")
share=$home/share/hadoop
classpath="${HADOOP_CONF_DIR:+$HADOOP_CONF_DIR:}$home/resources:$share/common/*:$share/mapreduce/*:$share/tools/lib/*"
classpath=$classpath${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}
command=$1
shift
case $command in
classpath) exec echo "$classpath" ;;
jar) class=org.apache.hadoop.util.RunJar ;;
fs) class=org.apache.hadoop.fs.FsShell ;;
distcp) class=org.apache.hadoop.tools.DistCp ;;
job) class=org.apache.hadoop.mapred.JobClient ;;
application) class=org.apache.hadoop.yarn.client.cli.ApplicationCLI && set -- application "$@" ;;
node) class=org.apache.hadoop.yarn.client.cli.NodeCLI ;;
queue) class=org.apache.hadoop.yarn.client.cli.QueueCLI ;;
*) class=$command ;;
esac
# shellcheck disable=SC2086 # The options are words.
CLASSPATH=$classpath exec java -Xmx512m --add-opens=java.base/java.lang=ALL-UNNAMED -Dpeer.log.level=INFO -Dhadoop.home.dir="$home" \
	${HADOOP_CLIENT_OPTS:-} "$class" "$@"
