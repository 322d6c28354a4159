package barrier

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

// view is a barrier at one moment. What follows from it is decided here, with no I/O.
type view struct {
	record
	dir        directory
	recordStat *zk.Stat         // nil before the first round
	tally      *zk.Stat         // its version is how many parties have left
	line       []place          // in order of arrival
	places     map[string]place // by id
	inside     []string         // the ids that have not left
}

// survey reads the barrier in one request, during which the server applies no write.
func (d directory) survey(conn *session.Conn) pendingView {
	return pendingView{d, conn.MultiRead([]wire.Read{{Path: string(d), Children: true}, {Path: d.record()}, {Path: d.tally()}})}
}

type pendingView struct {
	dir   directory
	reply *async.Future[[]wire.ReadResult]
}

func (p pendingView) wait(ctx context.Context) (*view, error) {
	results, err := p.reply.Wait(ctx)
	if err != nil {
		return nil, err
	}
	return p.dir.parseSurvey(results)
}

func (d directory) parseSurvey(results []wire.ReadResult) (*view, error) {
	for _, result := range results {
		if result.Err != nil && !errors.Is(result.Err, zk.ErrNoNode) {
			return nil, result.Err
		}
	}
	children, record, tally := results[0].Children, results[1], results[2]
	v := &view{dir: d, places: make(map[string]place, len(children))}
	if record.Err == nil {
		if json.Unmarshal(record.Node.Data, &v.record) != nil || v.Format != format {
			return nil, errFormat(recordName)
		}
		v.recordStat = &record.Node.Stat
	}
	if tally.Err == nil {
		if len(tally.Node.Data) > 0 {
			return nil, errFormat(tallyName)
		}
		v.tally = &tally.Node.Stat
	}
	for _, name := range children {
		place, ok, err := d.parsePlace(name)
		switch {
		case err != nil:
			return nil, err
		case ok:
			v.line, v.places[place.id] = append(v.line, place), place
		case strings.HasPrefix(name, insidePrefix) && isID(name[len(insidePrefix):]):
			v.inside = append(v.inside, name[len(insidePrefix):])
		}
	}
	slices.SortFunc(v.line, func(a, b place) int {
		return cmp.Or(strings.Compare(a.sequence, b.sequence), strings.Compare(a.id, b.id))
	})
	return v, nil
}

// members are the running round's parties that still have their nodes.
func (v *view) members() (present []place) {
	for _, id := range v.Running {
		if p, ok := v.places[id]; ok {
			present = append(present, p)
		}
	}
	return present
}

// waiting are the parties in line for a round of that many. Of one party's nodes only the newest counts: a
// session that the party has given up can still create one.
func (v *view) waiting(parties int) []place {
	newest := make(map[string]string, len(v.line))
	for _, p := range v.line {
		newest[p.party()] = max(newest[p.party()], p.id)
	}
	for _, p := range v.members() {
		if newest[p.party()] == p.id {
			delete(newest, p.party())
		}
	}
	return slices.DeleteFunc(slices.Clone(v.line), func(p place) bool { return p.parties != parties || newest[p.party()] != p.id })
}

// start begins a round, provided that all of its parties are still there.
func (v *view) start(members []place) []session.Op {
	next := v.record
	for _, p := range members {
		next.Running = append(next.Running, p.id)
	}
	ops := append(v.replace(next), session.Create(v.dir.tally()))
	for _, p := range members {
		ops = append(ops, session.Check(p.path), session.Create(v.dir.inside(p.id)))
	}
	return ops
}

// verdict ends the running round. It is nil if there is none, or it is too early to tell.
func (v *view) verdict() []session.Op {
	if len(v.Running) == 0 {
		return nil
	}
	working := 0
	for _, id := range v.inside {
		if _, alive := v.places[id]; alive {
			working++
		}
	}
	broken := v.tally == nil || working < len(v.inside) || int(v.tally.Version)+working < len(v.Running)
	if !broken && working > 0 {
		return nil
	}
	var signals, removals []session.Op
	for _, p := range v.members() {
		if !broken { // the event is all that the party needs, and coming first it saves a read
			signals = append(signals, session.Create(v.dir.done(p.id)), session.Delete(v.dir.done(p.id)))
		}
		removals = append(removals, session.Delete(p.path))
	}
	return slices.Concat(v.replace(record{Ended: v.Running, Broken: broken}), signals, removals)
}

// replace writes the record, and clears away what a round kept beside it.
func (v *view) replace(next record) []session.Op {
	next.Format = format
	write := session.Create(v.dir.record())
	write.Data, _ = json.Marshal(next) // strings always encode
	if v.recordStat != nil {
		write.Kind, write.Version = session.OpSet, v.recordStat.Version
	}
	ops := []session.Op{write}
	if v.tally != nil {
		ops = append(ops, session.Delete(v.dir.tally()))
	}
	for _, id := range v.inside {
		ops = append(ops, session.Delete(v.dir.inside(id)))
	}
	return ops
}

// overtaken reports whether a write was refused only because something had changed since it was planned.
func overtaken(err error) bool {
	return errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrBadVersion)
}
