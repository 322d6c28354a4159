package shard

// Holdings are the shards of a worker that has joined, even those whose handlers are only about to be entered.
func (w *Worker) Holdings() []*Shard { return w.member.Load().holdings() }
