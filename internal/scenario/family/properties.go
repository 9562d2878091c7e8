package family

import "github.com/conform/conform/internal/scenario/execute"

func (t *trial) applyProperties(*attempt, execute.Options, int) {}
