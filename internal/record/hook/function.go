package hook

import "strconv"

// A Function is one of libfabric's calls.
type Function uint16

// The functions, in the order of src/format.h.
const (
	FiSend Function = iota + 1
	FiSendv
	FiSendMsg
	FiSendData
	FiInject
	FiInjectData
	FiTSend
	FiTSendv
	FiTSendMsg
	FiTSendData
	FiTInject
	FiTInjectData

	FiRecv
	FiRecvv
	FiRecvMsg
	FiTRecv
	FiTRecvv
	FiTRecvMsg

	FiRead
	FiReadv
	FiReadMsg
	FiWrite
	FiWritev
	FiWriteMsg
	FiWriteData
	FiInjectWrite
	FiInjectWriteData
	FiAtomic
	FiAtomicv
	FiAtomicMsg
	FiInjectAtomic
	FiFetchAtomic
	FiFetchAtomicv
	FiFetchAtomicMsg
	FiCompareAtomic
	FiCompareAtomicv
	FiCompareAtomicMsg
	FiBarrier
	FiBarrier2
	FiBroadcast
	FiAllToAll
	FiAllReduce
	FiAllGather
	FiReduceScatter
	FiReduce
	FiScatter
	FiGather

	FiCQRead
	FiCQReadFrom
	FiCQReadErr
	FiCQSRead
	FiCQSReadFrom
	FiEQRead
	FiEQReadErr
	FiEQSRead
	FiCntrRead
	FiCntrReadErr
	FiCntrWait

	FiFabric
	FiDomain
	FiEndpoint
	FiScalableEP
	FiPassiveEP
	FiTxContext
	FiRxContext
	FiSTxContext
	FiSRxContext
	FiEPAlias
	FiCQOpen
	FiEQOpen
	FiAVOpen
	FiCntrOpen

	FiClose
	FiBind
	FiEnable
	FiControl
	FiSetOpt
	FiGetOpt
	FiCancel
	FiGetName
	FiGetPeer
	FiListen
	FiConnect
	FiAccept
	FiReject
	FiShutdown
	FiAVInsert
	FiAVInsertSvc
	FiAVInsertSym
	FiAVRemove
	FiJoin
	FiMRReg
	FiMRRegv
	FiMRRegAttr
	FiQueueWork
	FiCntrAdd
	FiCntrAddErr
	FiCntrSet
	FiCntrSetErr
)

var functionNames = [...]string{
	FiSend: "fi_send", FiSendv: "fi_sendv", FiSendMsg: "fi_sendmsg", FiSendData: "fi_senddata", FiInject: "fi_inject",
	FiInjectData: "fi_injectdata", FiTSend: "fi_tsend", FiTSendv: "fi_tsendv", FiTSendMsg: "fi_tsendmsg",
	FiTSendData: "fi_tsenddata", FiTInject: "fi_tinject", FiTInjectData: "fi_tinjectdata",
	FiRecv: "fi_recv", FiRecvv: "fi_recvv", FiRecvMsg: "fi_recvmsg", FiTRecv: "fi_trecv", FiTRecvv: "fi_trecvv",
	FiTRecvMsg: "fi_trecvmsg",
	FiRead:     "fi_read", FiReadv: "fi_readv", FiReadMsg: "fi_readmsg", FiWrite: "fi_write", FiWritev: "fi_writev",
	FiWriteMsg: "fi_writemsg", FiWriteData: "fi_writedata", FiInjectWrite: "fi_inject_write",
	FiInjectWriteData: "fi_inject_writedata", FiAtomic: "fi_atomic", FiAtomicv: "fi_atomicv", FiAtomicMsg: "fi_atomicmsg",
	FiInjectAtomic: "fi_inject_atomic", FiFetchAtomic: "fi_fetch_atomic", FiFetchAtomicv: "fi_fetch_atomicv",
	FiFetchAtomicMsg: "fi_fetch_atomicmsg", FiCompareAtomic: "fi_compare_atomic", FiCompareAtomicv: "fi_compare_atomicv",
	FiCompareAtomicMsg: "fi_compare_atomicmsg", FiBarrier: "fi_barrier", FiBarrier2: "fi_barrier2", FiBroadcast: "fi_broadcast",
	FiAllToAll: "fi_alltoall", FiAllReduce: "fi_allreduce", FiAllGather: "fi_allgather", FiReduceScatter: "fi_reduce_scatter",
	FiReduce: "fi_reduce", FiScatter: "fi_scatter", FiGather: "fi_gather",
	FiCQRead: "fi_cq_read", FiCQReadFrom: "fi_cq_readfrom", FiCQReadErr: "fi_cq_readerr", FiCQSRead: "fi_cq_sread",
	FiCQSReadFrom: "fi_cq_sreadfrom", FiEQRead: "fi_eq_read", FiEQReadErr: "fi_eq_readerr", FiEQSRead: "fi_eq_sread",
	FiCntrRead: "fi_cntr_read", FiCntrReadErr: "fi_cntr_readerr", FiCntrWait: "fi_cntr_wait",
	FiFabric: "fi_fabric", FiDomain: "fi_domain", FiEndpoint: "fi_endpoint", FiScalableEP: "fi_scalable_ep",
	FiPassiveEP: "fi_passive_ep", FiTxContext: "fi_tx_context", FiRxContext: "fi_rx_context", FiSTxContext: "fi_stx_context",
	FiSRxContext: "fi_srx_context", FiEPAlias: "fi_ep_alias", FiCQOpen: "fi_cq_open", FiEQOpen: "fi_eq_open", FiAVOpen: "fi_av_open",
	FiCntrOpen: "fi_cntr_open",
	FiClose:    "fi_close", FiBind: "fi_ep_bind", FiEnable: "fi_enable", FiControl: "fi_control", FiSetOpt: "fi_setopt",
	FiGetOpt: "fi_getopt", FiCancel: "fi_cancel", FiGetName: "fi_getname", FiGetPeer: "fi_getpeer", FiListen: "fi_listen",
	FiConnect: "fi_connect", FiAccept: "fi_accept", FiReject: "fi_reject", FiShutdown: "fi_shutdown", FiAVInsert: "fi_av_insert",
	FiAVInsertSvc: "fi_av_insertsvc", FiAVInsertSym: "fi_av_insertsym", FiAVRemove: "fi_av_remove", FiJoin: "fi_join",
	FiMRReg: "fi_mr_reg", FiMRRegv: "fi_mr_regv", FiMRRegAttr: "fi_mr_regattr", FiQueueWork: "fi_queue_work",
	FiCntrAdd: "fi_cntr_add", FiCntrAddErr: "fi_cntr_adderr", FiCntrSet: "fi_cntr_set", FiCntrSetErr: "fi_cntr_seterr",
}

// String returns the name in C, such as "fi_tsenddata".
func (f Function) String() string {
	if f == 0 || int(f) >= len(functionNames) {
		return "function " + strconv.Itoa(int(f))
	}
	return functionNames[f]
}

// Sends reports whether f posts a message.
func (f Function) Sends() bool { return FiSend <= f && f <= FiTInjectData }

// Receives reports whether f posts a receive, which with its flags may be a peek, a claim or a discard.
func (f Function) Receives() bool { return FiRecv <= f && f <= FiTRecvMsg }

// Gets reports whether f posts an RMA read.
func (f Function) Gets() bool { return FiRead <= f && f <= FiReadMsg }

// Puts reports whether f posts an RMA write.
func (f Function) Puts() bool { return FiWrite <= f && f <= FiInjectWriteData }

// Atomic reports whether f posts an atomic.
func (f Function) Atomic() bool { return FiAtomic <= f && f <= FiCompareAtomicMsg }

// Fetches reports whether f posts an RMA read, or an atomic that has a result.
func (f Function) Fetches() bool { return f.Gets() || FiFetchAtomic <= f && f <= FiCompareAtomicMsg }

// OneSided reports whether f posts an RMA or an atomic.
func (f Function) OneSided() bool { return FiRead <= f && f <= FiCompareAtomicMsg }

// Tagged reports whether f sends or receives with a tag.
func (f Function) Tagged() bool {
	return FiTSend <= f && f <= FiTInjectData || FiTRecv <= f && f <= FiTRecvMsg
}

// Blocks reports whether f is a poll that may wait, so that a thread inside it is not stuck.
func (f Function) Blocks() bool {
	return f == FiCQSRead || f == FiCQSReadFrom || f == FiEQSRead || f == FiCntrWait
}

// Polls reports whether f reads a queue or a counter.
func (f Function) Polls() bool { return FiCQRead <= f && f <= FiCntrWait }
