package history

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
)

func TestTwins(t *testing.T) {
	requireSameLayout(t, reflect.TypeFor[History](), reflect.TypeFor[calls.History]())
	assert.Equal(t, "open connect send recv read events peek credits wait cancel commit finish shutdown close crash recover touch stray idle"+
		" discard insert remove unfilled register deregister put get atomic look store count count_wait count_add count_set",
		names(Open, Connect, Send, Recv, Read, Events, Peek, Credits, Wait, Cancel, Commit, Finish, Shutdown, Close,
			Crash, Recover, Touch, Stray, Idle, Discard, Insert, Remove, Unfilled,
			Register, Deregister, Put, Get, Atomic, Look, Store, Count, CountWait, CountAdd, CountSet))
	assert.Equal(t, "context msg data tagged", fmt.Sprint(FormatContext, FormatMsg, FormatData, FormatTagged))
	assert.Equal(t, []string{string(Strict), string(Libfabric)}, calls.Profiles)
}

func names(first Op, rest ...Op) string {
	if len(rest) == 0 {
		return first.String()
	}
	return first.String() + " " + names(rest[0], rest[1:]...)
}

func requireSameLayout(t *testing.T, a, b reflect.Type) {
	require.Equal(t, a.Kind(), b.Kind(), "%v and %v", a, b)
	switch a.Kind() {
	case reflect.Slice, reflect.Pointer:
		requireSameLayout(t, a.Elem(), b.Elem())
	case reflect.Struct:
		require.Equal(t, a.NumField(), b.NumField(), "the fields of %v and %v", a, b)
		for i := range a.NumField() {
			require.Equal(t, a.Field(i).Name, b.Field(i).Name)
			requireSameLayout(t, a.Field(i).Type, b.Field(i).Type)
		}
	}
}
