package program

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// FreePort returns a loopback port that nothing listens on. It is below those that systems hand
// out, so no other listener or connection is given it before its server starts, or during a restart.
func FreePort() (port int, err error) {
	for range 100 {
		port = 10000 + rand.N(20000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

// FreeAddr is FreePort as an address.
func FreeAddr() (string, error) {
	port, err := FreePort()
	return fmt.Sprint("127.0.0.1:", port), err
}
