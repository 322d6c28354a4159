//go:build unix

package chaos

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/zkrecipes/zkrecipes/integration/chaos/workload"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
)

// A client is a place for one process at a time, with its own link to the ensemble.
type client struct {
	*run
	number  int
	link    *zktest.Link
	gateway net.Listener
	process *process
	starts  int
}

// distance puts all clients but one away from the servers, so that near and far ones race.
func (c *client) distance() time.Duration { return time.Duration(min(c.number, 1)) * time.Millisecond }

func (r *run) newClient(number int) *client {
	gateway, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Fatal(err)
	}
	c := &client{run: r, number: number, link: r.ensemble.Link(r.t), gateway: gateway}
	c.link.Delay(c.distance())
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := gateway.Accept(); err == nil; conn, err = gateway.Accept() {
			serving.Go(func() { c.carry(conn) })
		}
	})
	r.t.Cleanup(func() {
		_ = gateway.Close()
		serving.Wait()
	})
	c.start()
	return c
}

func (c *client) id() string { return fmt.Sprint("c", c.number) }

func (c *client) start() {
	c.starts++
	c.process = startProcess(c.t, c.log, workload.Config{
		Name: fmt.Sprintf("%s.%d", c.id(), c.starts), ID: c.id(), Static: c.number%2 == 0, Seed: c.seed,
		Connect: c.ensemble.ConnectString(), Gateway: c.gateway.Addr().String(),
	})
}

// carry joins one of the process's connections to the link. A dial that the process gives up is given up here too.
func (c *client) carry(conn net.Conn) {
	var copying sync.WaitGroup
	defer copying.Wait()
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	requests := bufio.NewReader(conn)
	addr, err := requests.ReadString('\n')
	if err != nil {
		return
	}
	dialled := make(chan net.Conn, 1)
	defer close(dialled)
	copying.Go(func() {
		if _, err := requests.Peek(1); err != nil {
			cancel()
		}
		if server := <-dialled; server != nil {
			_, _ = requests.WriteTo(server)
			_ = server.Close()
		}
	})
	server, err := c.link.Dial(ctx, "tcp", strings.TrimSpace(addr))
	if err != nil {
		return
	}
	dialled <- server
	_, _ = io.Copy(conn, io.MultiReader(strings.NewReader("+"), server))
}
