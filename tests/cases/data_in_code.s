# Data among code must be read back as written, and code written as data must run.
# may-be-uninstrumented: with_table jumps_as_data fixed_strides
# calls: main=1 with_table=1 jumps_as_data=1 fixed_strides=1
# ends: exit 111
	.text
	.type with_table, @function
with_table:
	leaq .Ltable(%rip), %rdx
	jmp .Lsum
.Ltable:
	.byte 0xc3, 0x74, 0x01, 0xeb, 0x0f, 100
.Lsum:
	movzbl 5(%rdx), %eax
	ret
	.size with_table, .-with_table

# The two bytes are a jump over the four of the `addl` and the `nop`.
	.type jumps_as_data, @function
jumps_as_data:
	.byte 0xeb, 0x04
	addl $50, %eax
	nop
	addl $10, %eax
	ret
	.size jumps_as_data, .-jumps_as_data

# The target is computed from the size of the code, so a probe would move it.
	.type fixed_strides, @function
fixed_strides:
	leaq .Lfirst+6(%rip), %rdx
	jmp *%rdx
.Lfirst:
	addl $20, %eax
	addl $30, %eax
	addl $1, %eax
	ret
	.size fixed_strides, .-fixed_strides

	.globl main
	.type main, @function
main:
	pushq %rax
	call with_table
	call jumps_as_data
	call fixed_strides
	popq %rdx
	ret
	.size main, .-main
	.section .note.GNU-stack, "", @progbits
