define i32 @src_max(i32 %x, i32 %y) {
entry:
  %less = icmp slt i32 %x, %y
  br i1 %less, label %second, label %done
second:
  br label %done
done:
  %r = phi i32 [ %x, %entry ], [ %y, %second ]
  ret i32 %r
}

define i32 @tgt_max(i32 %x, i32 %y) {
  %r = call i32 @llvm.smax.i32(i32 %x, i32 %y)
  ret i32 %r
}

define <2 x i1> @src_sign(<2 x i8> %v) {
  %top = lshr <2 x i8> %v, splat (i8 7)
  %r = trunc nuw <2 x i8> %top to <2 x i1>
  ret <2 x i1> %r
}

define <2 x i1> @tgt_sign(<2 x i8> %v) {
  %r = icmp slt <2 x i8> %v, zeroinitializer
  ret <2 x i1> %r
}

; Wrong without `nsz`.
define float @src_zero(float %x) {
  %r = fadd float %x, 0.0
  ret float %r
}

define float @tgt_zero(float %x) {
  ret float %x
}
