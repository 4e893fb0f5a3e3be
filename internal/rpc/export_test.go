package rpc

var NewServerWithUserCalls = newServer
