
#include "llvm/ADT/APInt.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/SimplifyQuery.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/NoFolder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/Local.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {

using Builder = IRBuilder<NoFolder>;

// Constant expressions are total, as in SMT-LIB. Truth values have one bit.
inline APInt number(unsigned Width, uint64_t N) { return APInt(64, N).zextOrTrunc(Width); }
inline APInt literal(unsigned Width, StringRef Digits) {
  return APInt(4 * Digits.size() + 1, Digits, 10).sextOrTrunc(Width);
}
inline APInt truth(bool Holds) { return APInt(1, Holds); }
inline APInt udiv(const APInt &A, const APInt &B) { return B.isZero() ? ~B : A.udiv(B); }
inline APInt urem(const APInt &A, const APInt &B) { return B.isZero() ? A : A.urem(B); }
inline APInt srem(const APInt &A, const APInt &B) { return B.isZero() ? A : A.srem(B); }
inline APInt sdiv(const APInt &A, const APInt &B) {
  return B.isZero() ? (A.isNegative() ? B + 1 : ~B) : A.sdiv(B);
}

using Overflowing = APInt (APInt::*)(const APInt &, bool &) const;
inline bool fits(Overflowing Operation, const APInt &A, const APInt &B) {
  bool Overflow;
  (void)(A.*Operation)(B, Overflow);
  return !Overflow;
}

#if LLVM_VERSION_MAJOR >= 22
inline KnownBits knownBits(Value *V, const SimplifyQuery &Q) { return computeKnownBits(V, Q); }
inline unsigned countSignBits(Value *V, const SimplifyQuery &Q) {
  return ComputeNumSignBits(V, Q.DL, Q.AC, Q.CxtI, Q.DT);
}
inline bool isPowerOf2(Value *V, bool OrZero, const SimplifyQuery &Q) { return isKnownToBeAPowerOfTwo(V, OrZero, Q); }
inline bool hasSameSign(Instruction *I) { return cast<ICmpInst>(I)->hasSameSign(); }
inline void setSameSign(Instruction *I) { cast<ICmpInst>(I)->setSameSign(); }
#else
inline KnownBits knownBits(Value *V, const SimplifyQuery &Q) { return computeKnownBits(V, 0, Q); }
inline unsigned countSignBits(Value *V, const SimplifyQuery &Q) {
  return ComputeNumSignBits(V, Q.DL, 0, Q.AC, Q.CxtI, Q.DT);
}
inline bool isPowerOf2(Value *V, bool OrZero, const SimplifyQuery &Q) {
  return isKnownToBeAPowerOfTwo(V, Q.DL, OrZero, 0, Q.AC, Q.CxtI, Q.DT);
}
// LLVM 19 has no `samesign`.
inline bool hasSameSign(Instruction *) { return false; }
inline void setSameSign(Instruction *) {}
#endif

inline APInt signBits(unsigned Width, Value *V, const SimplifyQuery &Q) {
  return number(Width, APInt::getAllOnes(Width).getLimitedValue(countSignBits(V, Q)));
}
inline bool never(OverflowResult Result) { return Result == OverflowResult::NeverOverflows; }

// 0 for anything but a scalar integer.
inline unsigned widthOf(Value *V) {
  return V->getType()->isIntegerTy() ? V->getType()->getIntegerBitWidth() : 0;
}

enum Flags { NONE = 0, NUW = 1, NSW = 2, EXACT = 4, DISJOINT = 8, NNEG = 16, SAMESIGN = 32 };

inline bool hasFlags(Value *V, unsigned Wanted) {
  auto *I = cast<Instruction>(V);
  return (!(Wanted & NUW) || I->hasNoUnsignedWrap()) && (!(Wanted & NSW) || I->hasNoSignedWrap()) &&
         (!(Wanted & EXACT) || I->isExact()) && (!(Wanted & NNEG) || I->hasNonNeg()) &&
         (!(Wanted & DISJOINT) || cast<PossiblyDisjointInst>(I)->isDisjoint()) &&
         (!(Wanted & SAMESIGN) || hasSameSign(I));
}

inline Value *withFlags(Value *V, unsigned Wanted) {
  auto *I = cast<Instruction>(V);
  if (Wanted & NUW) I->setHasNoUnsignedWrap();
  if (Wanted & NSW) I->setHasNoSignedWrap();
  if (Wanted & EXACT) I->setIsExact();
  if (Wanted & NNEG) I->setNonNeg();
  if (Wanted & DISJOINT) cast<PossiblyDisjointInst>(I)->setIsDisjoint(true);
  if (Wanted & SAMESIGN) setSameSign(I);
  return I;
}

// A matched instruction may promise more than the rule does, and the proof only covers reusing it without that.
// It may stand for two instructions of the rule, so it never regains a flag.
inline Value *reused(Value *V, unsigned Allowed) {
  auto *I = cast<Instruction>(V);
  unsigned Kept = NONE;
  for (unsigned Flag = 1; Flag <= Allowed; Flag *= 2)
    if (Allowed & Flag && hasFlags(I, Flag)) Kept |= Flag;
  I->dropPoisonGeneratingAnnotations();
  if (auto *Call = dyn_cast<CallBase>(I)) Call->setAttributes({});
  return withFlags(I, Kept);
}

struct Rule {
  const char *Name;
  // Builds the replacement before the instruction, or returns null and changes nothing.
  Value *(*Apply)(Instruction *, Builder &, const SimplifyQuery &);
};

// RULES

struct QuodPeephole : PassInfoMixin<QuodPeephole> {
  // Rules can undo each other, so the rounds are bounded.
  static constexpr unsigned MaxRounds = 8;

  static bool rewrite(Instruction *I, const SimplifyQuery &Q) {
    Builder B(I);
    for (const Rule *R = Rules; R->Name; ++R) {
      if (Value *Replacement = R->Apply(I, B, Q.getWithInstruction(I))) {
        I->getContext().diagnose(OptimizationRemark("quod-peephole", "Applied", I) << "applied " << R->Name);
        I->replaceAllUsesWith(Replacement);
        RecursivelyDeleteTriviallyDeadInstructions(I);
        return true;
      }
    }
    return false;
  }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    auto &DT = FAM.getResult<DominatorTreeAnalysis>(F);
    SimplifyQuery Q(F.getParent()->getDataLayout(), &DT, &FAM.getResult<AssumptionAnalysis>(F));
    bool Changed = false, Again = true;
    for (unsigned Round = 0; Again && Round < MaxRounds; ++Round) {
      SmallVector<WeakVH> Pending;
      for (BasicBlock &Block : F)
        if (DT.isReachableFromEntry(&Block))
          for (Instruction &I : Block) Pending.push_back(&I);
      Again = false;
      for (Value *V : Pending)
        if (V && !V->use_empty()) Again |= rewrite(cast<Instruction>(V), Q);
      Changed |= Again;
    }
    return Changed ? PreservedAnalyses::allInSet<CFGAnalyses>() : PreservedAnalyses::all();
  }
};

} // namespace

extern "C" LLVM_ATTRIBUTE_WEAK PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "quod-peephole", "1", [](PassBuilder &PB) {
            PB.registerPipelineParsingCallback(
                [](StringRef Name, FunctionPassManager &FPM, ArrayRef<PassBuilder::PipelineElement>) {
                  if (Name == "quod-peephole") FPM.addPass(QuodPeephole());
                  return Name == "quod-peephole";
                });
          }};
}
