package wire

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// maxPlainRequest sizes zk's send buffer. Its requests carry only a chroot and a path.
const maxPlainRequest = 4 * zpath.MaxLength

// Session is one ZooKeeper session, on a zk.Conn that is never allowed to open another.
type Session struct {
	ensemble *Ensemble
	zk       *zk.Conn
	zkEvents <-chan zk.Event // closes when zk's goroutines have ended
	dialer   *dialer

	ctx      context.Context // ends when no more connections may be made
	cancel   context.CancelCauseFunc
	attempts chan attempt
	parked   async.Signal // zk is connected to the dead end
	ending   atomic.Bool
	requests atomic.Uint32
	lastZxid atomic.Int64
	tasks    async.Group
}

type attempt struct {
	conn    *Conn
	refusal error
}

// Open starts connecting in the background. The caller must take connections with Next, and Close.
func Open(ensemble *Ensemble) (*Session, error) {
	s := &Session{ensemble: ensemble, attempts: make(chan attempt), parked: async.NewSignal()}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.dialer = newDialer(s)
	var err error
	s.zk, s.zkEvents, err = zk.Connect(ensemble.Hosts, ensemble.Timeout,
		func(c *zk.Conn) { s.dialer.zk = c }, zk.WithHostProvider(s.dialer), zk.WithDialer(s.dialer.dial),
		zk.WithMaxConnBufferSize(maxPlainRequest), zk.WithLogger(silent{}), zk.WithLogInfo(false))
	return s, err
}

// silent drops zk's log, which only repeats the errors that this package handed it.
type silent struct{}

func (silent) Printf(string, ...any) {}

// Next waits for the session's next connection. It returns zk.ErrSessionExpired once the server has said
// so. It also returns a refusal that retrying is unlikely to cure, though dialling goes on.
func (s *Session) Next(ctx context.Context) (*Conn, error) {
	select {
	case a := <-s.attempts:
		return a.conn, a.refusal
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Session) connected(c *Conn) {
	s.dialer.granted = c.Timeout
	s.ensemble.record(c.Server, nil)
	s.offer(attempt{conn: c})
}

func (s *Session) failed(host string, err error) {
	if errors.Is(err, zk.ErrSessionExpired) && s.dialer.granted > 0 {
		s.cancel(zk.ErrSessionExpired)
	}
	if s.ctx.Err() != nil {
		return
	}
	s.dialer.failures++
	if errors.Is(err, errNoAnswer) {
		s.dialer.timeouts++
	}
	s.ensemble.Log.Debug("cannot connect to ZooKeeper server", zap.String("server", host), zap.Error(err))
	s.ensemble.record(host, err)
	if s.ensemble.refuses() {
		s.offer(attempt{refusal: s.ensemble.Failures()})
	}
}

func (s *Session) offer(a attempt) {
	select {
	case s.attempts <- a:
	case <-s.ctx.Done():
	}
}

// resumeFrom is zero for a session that is only being closed, so that a rebuilt ensemble answers too.
func (s *Session) resumeFrom() int64 {
	if s.ending.Load() || s.dialer.granted == 0 {
		return 0
	}
	return s.lastZxid.Load()
}

// End closes the session at the server, which removes its ephemeral nodes. It starts on conn, which may
// be nil, and reconnects until the session is certainly over or ctx ends.
func (s *Session) End(ctx context.Context, conn *Conn) error {
	s.ending.Store(true)
	for {
		if conn != nil {
			limited, cancel := context.WithTimeoutCause(ctx, max(conn.Timeout/6, time.Second), errNoAnswer)
			_, err := sendIn(urgent, conn, opClose, func(*encoder) {}, parseNothing, func(_ struct{}, err error) {
				if err == nil {
					s.cancel(zk.ErrSessionExpired) // before zk sees the socket close and dials again
				}
			}).Wait(limited)
			cancel()
			if err == nil {
				return nil
			}
			conn.Drop(err)
		}
		conn, _ = s.Next(ctx)
		if s.ctx.Err() != nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// Close frees the socket and every goroutine, without telling the server.
func (s *Session) Close() {
	s.cancel(zk.ErrClosing)
	<-s.parked
	s.zk.Close()
	for range s.zkEvents { // only the channel's closing matters
	}
	<-s.tasks.Close()
}

// Plain makes one of zk's own blocking reads, and gives up when ctx or conn ends. zk may still send a
// call that was given up, on a later connection of this session, so it must not write.
func Plain[T any](ctx context.Context, conn *Conn, call func(*zk.Conn) (T, error)) (T, error) {
	s, future := conn.session, async.NewFuture[T]()
	started := s.tasks.Go(func() {
		value, err := call(s.zk)
		future.Resolve(value, fromZK(err))
	})
	if !started {
		future.Fail(ErrNotSent)
	}
	ctx, cancel := async.Within(ctx, conn.ctx)
	defer cancel()
	return future.Wait(ctx)
}
