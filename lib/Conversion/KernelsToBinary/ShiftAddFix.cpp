//===- ShiftAddFix.cpp - Mends a miscompile of LLVM 22 --------------------===//
//
// The AMDGPU back end's headers are private, so its opcodes and register
// classes are found by name.
//
//===----------------------------------------------------------------------===//

#include "ShiftAddFix.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace {
class Rewriter {
public:
  explicit Rewriter(MachineFunction &function)
      : registers(function.getRegInfo()),
        registerInfo(*registers.getTargetRegisterInfo()),
        instructions(*function.getSubtarget().getInstrInfo()),
        vectorShiftAdd(findOpcode("V_LSHL_ADD_U32_e64")),
        vectorMove(findOpcode("V_MOV_B32_e32")) {
    for (const TargetRegisterClass *kind : registerInfo.regclasses())
      if (StringRef(registerInfo.getRegClassName(kind)) == "VGPR_32")
        vectorClass = kind;
  }

  bool rewrite(MachineInstr &scalar) {
    StringRef name = instructions.getName(scalar.getOpcode());
    int shift = 0;
    if (!name.consume_front("S_LSHL") || !name.consume_back("_ADD_U32") ||
        name.getAsInteger(10, shift))
      return false;
    const MachineOperand &shifted = scalar.getOperand(1),
                         &addend = scalar.getOperand(2);
    if (!comesFromVector(shifted) && !comesFromVector(addend))
      return false;

    // Later passes fold the copies and constants back in, where that is legal.
    Register lhs = toVector(scalar, shifted), rhs = toVector(scalar, addend);
    Register sum = registers.createVirtualRegister(vectorClass);
    build(scalar, vectorShiftAdd, sum).addReg(lhs).addImm(shift).addReg(rhs);
    build(scalar, TargetOpcode::COPY, scalar.getOperand(0).getReg())
        .addReg(sum);
    scalar.eraseFromParent();
    return true;
  }

private:
  unsigned findOpcode(StringRef name) const {
    unsigned opcode = instructions.getNumOpcodes() - 1;
    while (opcode != 0 && instructions.getName(opcode) != name)
      --opcode;
    return opcode;
  }

  /// The vector register behind `operand` and any copies of it, or null.
  const MachineOperand *comesFromVector(const MachineOperand &operand) const {
    if (!operand.isReg() || !operand.getReg().isVirtual())
      return nullptr;
    if (registerInfo.isDivergentRegClass(
            registers.getRegClass(operand.getReg())))
      return &operand;
    const MachineInstr *definition = registers.getVRegDef(operand.getReg());
    return definition && definition->isCopy() && !operand.getSubReg()
               ? comesFromVector(definition->getOperand(1))
               : nullptr;
  }

  Register toVector(MachineInstr &user, const MachineOperand &operand) {
    Register result = registers.createVirtualRegister(vectorClass);
    if (!operand.isReg()) {
      build(user, vectorMove, result).add(operand);
      return result;
    }
    const MachineOperand *vector = comesFromVector(operand);
    const MachineOperand &source = vector ? *vector : operand;
    registers.clearKillFlags(source.getReg());
    build(user, TargetOpcode::COPY, result).add(source);
    return result;
  }

  MachineInstrBuilder build(MachineInstr &before, unsigned opcode,
                            Register result) const {
    return BuildMI(*before.getParent(), before, before.getDebugLoc(),
                   instructions.get(opcode), result);
  }

  MachineRegisterInfo &registers;
  const TargetRegisterInfo &registerInfo;
  const TargetInstrInfo &instructions;
  unsigned vectorShiftAdd, vectorMove;
  const TargetRegisterClass *vectorClass = nullptr;
};

class ShiftAddFix : public MachineFunctionPass {
public:
  ShiftAddFix() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Fix divergent shift-adds"; }

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    Rewriter rewriter(function);
    bool changed = false;
    // Definitions come first, so that one rewrite uncovers the next in a chain.
    for (MachineBasicBlock *block :
         ReversePostOrderTraversal<MachineFunction *>(&function))
      for (MachineInstr &instruction : make_early_inc_range(*block))
        changed |= rewriter.rewrite(instruction);
    return changed;
  }

private:
  static inline char id = 0;
};
} // namespace

Pass *nnmlir::createShiftAddFix() { return new ShiftAddFix; }
