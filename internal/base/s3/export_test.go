package s3

// Silence lets a test shorten the wait for a connection that stalls.
var Silence = &silence
