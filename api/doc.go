// Package api is the Go client of a Heddle cluster.
//
// A [Client] submits applications, and watches and kills them. A program that
// runs in a container learns about it from [CurrentContainer], and if it is an
// ApplicationMaster, gets more containers from the [Pool] that [RunMaster] gives
// it. One that needs preferred nodes, requests to yield or an atomic commit uses
// a [Master] instead.
//
// Calls find the leading ResourceManager by themselves, and are repeated safely
// across a failover until their context ends. The messages they take and return
// are those of package heddlev1, and must not be changed once passed in.
package api
