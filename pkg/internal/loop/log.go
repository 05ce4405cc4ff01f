package loop

import (
	"slices"

	"github.com/go-logr/logr"
)

// lazy encodes its values only once there is something to log. Each step gets a logger of its own, and few use it.
type lazy struct {
	logr.LogSink
	values []any
}

func lazily(logger logr.Logger) logr.Logger {
	if logger.GetSink() == nil {
		return logger
	}
	return logger.WithSink(lazy{LogSink: logger.WithCallDepth(1).GetSink()})
}

func (l lazy) WithValues(values ...any) logr.LogSink {
	return lazy{l.LogSink, slices.Concat(l.values, values)}
}

func (l lazy) WithName(name string) logr.LogSink { return lazy{l.LogSink.WithName(name), l.values} }

func (l lazy) Info(level int, message string, values ...any) {
	l.LogSink.Info(level, message, slices.Concat(l.values, values)...)
}

func (l lazy) Error(err error, message string, values ...any) {
	l.LogSink.Error(err, message, slices.Concat(l.values, values)...)
}
