package conf

// LoggingFile is the one without which Hadoop's programs log nothing, not even why they fail.
const LoggingFile = "log4j.properties"

// LogToStderr is a [LoggingFile] for a folder that has none.
const LogToStderr = `log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
`
