package translate

import (
	"testing"

	"github.com/ofispec/ofispec/internal/record/hook"
)

// Since 1.21 a provider may heed a minimum that is set after fi_enable, or ignore it.
func TestAMinimumThatIsSetAfterEnable(t *testing.T) {
	const low, high = 1 << 12, 1 << 14
	for name, c := range map[string]struct {
		enabled, set, room uint64
		old, released      bool
		rules              []string
	}{
		"raised and ignored":  {enabled: low, set: high, room: high - 1},
		"raised and heeded":   {enabled: low, set: high, room: high - 1, released: true},
		"lowered and ignored": {enabled: high, set: low, room: high - 1, released: true},
		"lowered and heeded":  {enabled: high, set: low, room: high - 1},
		"too late by both":    {enabled: low, set: high, room: low - 1, rules: []string{"release"}},
		"too early by both":   {enabled: low, set: high, room: 2 * high, released: true, rules: []string{"release"}},
		"ignored by 1.20":     {enabled: low, set: high, room: high - 1, old: true, rules: []string{"release"}},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, b := pair()
			if c.old {
				a.ep.FabricVersion, b.ep.FabricVersion = 1<<16|20, 1<<16|20
			}
			b.log(&hook.Option{Call: b.call(hook.FiGetOpt, epObject), MinMultiRecv: c.enabled},
				&hook.Option{Call: b.call(hook.FiSetOpt, epObject), MinMultiRecv: c.set})
			buffer := b.recv(anyone, 0)
			entry := got(buffer, a.inject(1, 0, "short"))
			buffer.Len, buffer.Flags, entry.Offset = entry.Len+c.room, buffer.Flags|hook.FlagMultiRecv, 0
			if c.released {
				entry.Flags |= hook.FlagMultiRecv
			}
			b.read(entry)
			b.recv(anyone, 1)
			s.hang()
			s.expect(t, c.rules...)
		})
	}
}
