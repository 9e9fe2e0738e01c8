//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// AX is the first of four lanes, and SI the weights.
#define LANES(field) field(DI)(AX*8)

#define AT_MOST $2
#define NOT_ABOVE $10

#define ENTRIES \
	MOVQ (weightLanes_entries+0)(DI)(AX*8), R8;   \
	MOVQ (weightLanes_entries+8)(DI)(AX*8), R9;   \
	MOVQ (weightLanes_entries+16)(DI)(AX*8), R10; \
	MOVQ (weightLanes_entries+24)(DI)(AX*8), R11

#define FETCH(entry) \
	PREFETCHT0 (SI)(entry*4); \
	PREFETCHT0 60(SI)(entry*4)

// ADD adds a weight of each lane to the sums in Y8, and passes the edges that end by the points in
// Y9: Y10 is where the last of those ends, Y11 the entry after it, and Y13 the lanes that go on.
#define ADD(weights) \
	VCVTPS2PD weights, Y4;         \
	VADDPD    Y4, Y8, Y8;          \
	VCMPPD    AT_MOST, Y9, Y8, Y4; \
	VANDPD    Y4, Y13, Y13;        \
	VBLENDVPD Y13, Y8, Y10, Y10;   \
	VPSUBQ    Y13, Y11, Y11

// FOUR turns four weights of each lane into four vectors across the lanes, and adds them in order.
#define FOUR(offset) \
	VMOVUPS   offset(SI)(R8*4), X4;      \
	VMOVUPS   offset(SI)(R10*4), X5;     \
	VUNPCKHPS offset(SI)(R9*4), X4, X6;  \
	VUNPCKLPS offset(SI)(R9*4), X4, X4;  \
	VUNPCKHPS offset(SI)(R11*4), X5, X7; \
	VUNPCKLPS offset(SI)(R11*4), X5, X5; \
	VUNPCKLPD X5, X4, X0;                \
	VUNPCKHPD X5, X4, X1;                \
	VUNPCKLPD X7, X6, X2;                \
	VUNPCKHPD X7, X6, X3;                \
	ADD(X0); ADD(X1); ADD(X2); ADD(X3)

// SWAP exchanges a field of the taken edges at BX with the carried ones, in the lanes of Y5.
#define SWAP(field, carried) \
	VMOVUPD   field(BX), Y6;            \
	VBLENDVPD Y5, carried, Y6, Y7;      \
	VBLENDVPD Y5, Y6, carried, carried; \
	VMOVUPD   Y7, field(BX)

// func drawWeightedAVX2(l *weightLanes, weights *float32, lanes, drawn int)
TEXT ·drawWeightedAVX2(SB), NOSPLIT, $0-32
	MOVQ l+0(FP), DI
	MOVQ weights+8(FP), SI
	XORQ R12, R12
	XORQ AX, AX

aim:
	VMOVUPD LANES(weightLanes_points), Y9
	VMULPD  LANES(weightLanes_left), Y9, Y9
	VPXOR   Y1, Y1, Y1                      // the taken edges that the point is past
	LEAQ    LANES(weightLanes_taken), BX
	MOVQ    drawn+24(FP), CX
	JMP     skipped

skip:
	VMOVUPD takenLanes_starts(BX), Y0
	VCMPPD  AT_MOST, Y9, Y0, Y0
	VPSUBQ  Y0, Y1, Y1
	VANDPD  takenLanes_weights(BX), Y0, Y0
	VADDPD  Y0, Y9, Y9
	ADDQ    $takenLanes__size, BX

skipped:
	DECQ         CX
	JGE          skip
	VMOVUPD      Y9, LANES(weightLanes_points)
	VMOVDQU      Y1, LANES(weightLanes_skips)
	VMOVDQU      LANES(weightLanes_marks), Y12
	VMOVDQU      LANES(weightLanes_counts), Y13
	MOVQ         (weightLanes_steps+24)(DI)(AX*8), CX // the last lane has the longest search
	VPBROADCASTQ (weightLanes_steps+24)(DI)(AX*8), Y14
	VPXOR        Y10, Y10, Y10                        // the last mark that is at most the point
	VPXOR        Y11, Y11, Y11                        // its number, from 1
	TESTQ        CX, CX
	JZ           found

search:
	VPADDQ     Y14, Y11, Y0
	VPCMPGTQ   Y13, Y0, Y3        // past the last mark
	VPMINUD    Y13, Y0, Y1
	VPSLLQ     $3, Y1, Y1
	VPADDQ     Y12, Y1, Y1
	VPCMPEQD   Y2, Y2, Y2
	VPXOR      Y4, Y4, Y4
	VGATHERQPD Y2, (R12)(Y1*1), Y4
	VCMPPD     AT_MOST, Y9, Y4, Y2
	VPANDN     Y2, Y3, Y2
	VBLENDVPD  Y2, Y4, Y10, Y10
	VBLENDVPD  Y2, Y0, Y11, Y11
	VPSRLQ     $1, Y14, Y14
	SHRQ       $1, CX
	JNZ        search

found:
	VPSLLQ  $4, Y11, Y11
	VPADDQ  LANES(weightLanes_starts), Y11, Y11
	VMOVDQU Y11, LANES(weightLanes_entries)
	VMOVUPD Y10, LANES(weightLanes_sums)
	ENTRIES
	FETCH(R8); FETCH(R9); FETCH(R10); FETCH(R11)
	ADDQ    $4, AX
	CMPQ    AX, lanes+16(FP)
	JLT     aim

	VPBROADCASTQ drawn+24(FP), Y14
	XORQ         AX, AX

scan:
	ENTRIES
	VMOVUPD    LANES(weightLanes_sums), Y8
	VMOVUPD    LANES(weightLanes_points), Y9
	VMOVAPD    Y8, Y10
	VMOVDQU    LANES(weightLanes_entries), Y11
	VPCMPEQD   Y13, Y13, Y13
	FOUR(0); FOUR(16); FOUR(32); FOUR(48)
	VPOR       LANES(weightLanes_failed), Y13, Y12 // past the whole stretch
	VPCMPEQD   X2, X2, X2
	VPXOR      X4, X4, X4
	VGATHERQPS X2, (SI)(Y11*4), X4
	VCVTPS2PD  X4, Y8
	VMOVUPD    LANES(weightLanes_left), Y0
	VSUBPD     Y8, Y0, Y0
	VMOVUPD    Y0, LANES(weightLanes_left)
	VCMPPD     NOT_ABOVE, LANES(weightLanes_least), Y0, Y0
	VPOR       Y0, Y12, Y12
	VMOVDQU    LANES(weightLanes_ends), Y13
	VPCMPGTQ   Y11, Y13, Y13                      // within the list
	VMOVDQU    LANES(weightLanes_skips), Y1
	VMOVDQA    Y11, Y9
	LEAQ       LANES(weightLanes_taken), BX
	MOVQ       drawn+24(FP), CX
	JMP        inserted

insert:
	VMOVDQU  takenLanes_entries(BX), Y0
	VPCMPEQQ Y9, Y0, Y5
	VPOR     Y5, Y12, Y12
	VPCMPGTQ Y9, Y0, Y5
	VPSUBQ   Y5, Y1, Y1
	SWAP(takenLanes_entries, Y11)
	SWAP(takenLanes_starts, Y10)
	SWAP(takenLanes_weights, Y8)
	ADDQ     $takenLanes__size, BX

inserted:
	DECQ     CX
	JGE      insert
	VMOVDQU  Y11, takenLanes_entries(BX)
	VMOVUPD  Y10, takenLanes_starts(BX)
	VMOVUPD  Y8, takenLanes_weights(BX)
	VPCMPEQQ Y14, Y1, Y1                    // every taken edge was skipped or lies after this one
	VPAND    Y13, Y1, Y1
	VPCMPEQD Y0, Y0, Y0
	VPXOR    Y0, Y1, Y1
	VPOR     Y1, Y12, Y12
	VMOVDQU  Y12, LANES(weightLanes_failed)
	ADDQ     $4, AX
	CMPQ     AX, lanes+16(FP)
	JLT      scan
	VZEROUPPER
	RET
