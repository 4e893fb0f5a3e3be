<?xml version="1.0" encoding="UTF-8"?>
<!-- Log4j's settings for Storm's workers, which insist on this file's name, and for its daemons. -->
<Configuration shutdownHook="disable">
  <Appenders>
    <RollingFile name="File" fileName="${env:HEDDLE_LOG_DIR}/${sys:logfile.name}"
                 filePattern="${env:HEDDLE_LOG_DIR}/${sys:logfile.name}.%i">
      <PatternLayout pattern="%d{ISO8601} %p %c{1}: %m%n"/>
      <SizeBasedTriggeringPolicy size="10 MB"/>
      <DefaultRolloverStrategy max="1"/>
    </RollingFile>
  </Appenders>
  <Loggers>
    <Root level="info">
      <AppenderRef ref="File"/>
    </Root>
  </Loggers>
</Configuration>
