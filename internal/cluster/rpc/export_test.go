package rpc

const HandshakeTimeout = handshakeTimeout

var NewServerWithLimits = newServer
