package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// deleteWindow is how many nodes DeleteAll lists or deletes in one round trip.
const deleteWindow = 512

// DeleteAll removes path and all below it, from the leaves up. The root itself stays, as does the server's
// own /zookeeper. Each attempt lists afresh, so it may be repeated.
func (c *Conn) DeleteAll(ctx context.Context, path string) error {
	c.Sync()
	levels := [][]string{{path}}
	for last := levels[0]; len(last) > 0; last = levels[len(levels)-1] {
		below, err := c.listLevel(ctx, last)
		if err != nil {
			return err
		}
		levels = append(levels, below)
	}
	if path == "/" {
		levels = levels[1:]
	}
	for _, level := range slices.Backward(levels) {
		for paths := range slices.Chunk(level, deleteWindow) {
			if err := c.deleteLeaves(ctx, paths); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Conn) listLevel(ctx context.Context, level []string) ([]string, error) {
	var below []string
	// Few enough that even the longest paths fit one request.
	perRequest := max(1, c.RequestLimit()/2/c.ReadSize(slices.MaxFunc(level, byLength)))
	for dirs := range slices.Chunk(level, min(deleteWindow, perRequest)) {
		reads := make([]wire.Read, len(dirs))
		for i, dir := range dirs {
			reads[i] = wire.Read{Path: dir, Children: true}
		}
		results, err := c.MultiRead(reads).Wait(ctx)
		if err != nil {
			return nil, err
		}
		for i, result := range results {
			// A node that cannot be listed may still be a leaf that can be deleted.
			if err := result.Err; err != nil && !errors.Is(err, zk.ErrNoNode) && !errors.Is(err, zk.ErrNoAuth) {
				return nil, fmt.Errorf("list %s: %w", dirs[i], err)
			}
			for _, name := range result.Children {
				if child := zpath.Join(dirs[i], name); c.root.Absolute(child) != "/zookeeper" {
					below = append(below, child)
				}
			}
		}
	}
	return below, nil
}

func byLength(a, b string) int { return len(a) - len(b) }

func (c *Conn) deleteLeaves(ctx context.Context, paths []string) error {
	outcomes := make([]*async.Future[Shared], len(paths))
	for i, path := range paths {
		outcomes[i] = c.Share(Share{Ops: []Op{Delete(path)}})
	}
	// A refusal may be the doing of another member of the group, whose own write has not been applied.
	alone := make([]*async.Future[wire.Txn], len(paths))
	for i, outcome := range outcomes {
		if _, err := outcome.Wait(ctx); wire.RefusalOf(err) != nil {
			alone[i] = c.Write(Delete(paths[i]))
		} else if err != nil {
			return fmt.Errorf("delete %s: %w", paths[i], err)
		}
	}
	for i, reply := range alone {
		if reply == nil {
			continue
		}
		_, err := reply.Wait(ctx)
		if errors.Is(err, zk.ErrNotEmpty) {
			if _, err = c.Children(paths[i]).Wait(ctx); err == nil {
				return fmt.Errorf("%w: %s has gained children", wire.ErrNotSent, paths[i])
			}
		}
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return fmt.Errorf("delete %s: %w", paths[i], err)
		}
	}
	return nil
}
