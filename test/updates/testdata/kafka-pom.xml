<!-- Has Maven fetch a broker's jars, for make test-kills. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example.hopfeed</groupId>
  <artifactId>test-broker</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.1.2</version>
    </dependency>
  </dependencies>
</project>
