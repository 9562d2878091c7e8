package wire

// ConfirmSelect is confirm.select.
type ConfirmSelect struct {
	NoWait bool
}

func (*ConfirmSelect) ID() MethodID      { return IDConfirmSelect }
func (m *ConfirmSelect) fields(c *coder) { c.bits(&m.NoWait) }

// ConfirmSelectOk is confirm.select-ok.
type ConfirmSelectOk struct{}

func (*ConfirmSelectOk) ID() MethodID  { return IDConfirmSelectOk }
func (*ConfirmSelectOk) fields(*coder) {}

// TxSelect is tx.select.
type TxSelect struct{}

func (*TxSelect) ID() MethodID  { return IDTxSelect }
func (*TxSelect) fields(*coder) {}

// TxSelectOk is tx.select-ok.
type TxSelectOk struct{}

func (*TxSelectOk) ID() MethodID  { return IDTxSelectOk }
func (*TxSelectOk) fields(*coder) {}

// TxCommit is tx.commit.
type TxCommit struct{}

func (*TxCommit) ID() MethodID  { return IDTxCommit }
func (*TxCommit) fields(*coder) {}

// TxCommitOk is tx.commit-ok.
type TxCommitOk struct{}

func (*TxCommitOk) ID() MethodID  { return IDTxCommitOk }
func (*TxCommitOk) fields(*coder) {}

// TxRollback is tx.rollback.
type TxRollback struct{}

func (*TxRollback) ID() MethodID  { return IDTxRollback }
func (*TxRollback) fields(*coder) {}

// TxRollbackOk is tx.rollback-ok.
type TxRollbackOk struct{}

func (*TxRollbackOk) ID() MethodID  { return IDTxRollbackOk }
func (*TxRollbackOk) fields(*coder) {}
