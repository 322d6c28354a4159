package async

import (
	"context"
	"errors"
	"reflect"
	"slices"
)

// joined tells errors.Join's separate failures from fmt.Errorf's one failure with several causes.
var joined = reflect.TypeOf(errors.Join(context.Canceled))

// OnlyStopped reports whether err says no more than that work was told to stop, by ctx or for one of the reasons.
// Anything joined to that is a failure of its own.
func OnlyStopped(ctx context.Context, err error, reasons ...error) bool {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		if parts, ok := inner.(interface{ Unwrap() []error }); ok && reflect.TypeOf(inner) == joined {
			return !slices.ContainsFunc(parts.Unwrap(), func(part error) bool { return !OnlyStopped(ctx, part, reasons...) })
		}
	}
	is := func(reason error) bool { return errors.Is(err, reason) }
	return err == nil || is(context.Canceled) || is(ctx.Err()) || is(context.Cause(ctx)) || slices.ContainsFunc(reasons, is)
}
