// Okasaki's real-time queue: every operation takes constant time, not just on average.
// Needs --assume termination,shared-lazy-vals.
import quod.lang._

object RealTimeQueue {
  sealed trait Stream
  private case object End extends Stream
  private case class Cell(item: BigInt, later: () => Stream) extends Stream {
    lazy val rest: Stream = later()
  }

  def length(s: Stream): BigInt = s match {
    case cell: Cell => 1 + length(cell.rest*)
    case End        => 0
  }

  // Where the evaluated part of a stream stops.
  def frontier(s: Stream): Stream = (s match {
    case cell: Cell if cached(cell.rest) => frontier(cell.rest*)
    case _                               => s
  }) ensuring (res => res != End || evaluated(s))

  def evaluated(s: Stream): Boolean = s match {
    case cell: Cell => cached(cell.rest) && evaluated(cell.rest*)
    case End        => true
  }

  // In a larger cache, the search for the frontier can go on from the old one.
  @traceInduct
  def resumes(s: Stream, old: Set[Fun[Stream]], now: Set[Fun[Stream]]): Boolean = {
    require(old.subsetOf(now))
    (frontier(s) in now) == (frontier(frontier(s) in old) in now)
  }.holds

  // `front`, then `back` reversed, then `done`. It does one step of the work each time that it is forced.
  @invstate
  private def rotate(front: Stream, back: List[BigInt], done: Stream): Stream = {
    require(back.size == length(front) + 1 && evaluated(front))
    val last = Cell(back.head, () => done)
    front match {
      case End => last
      case cell: Cell =>
        val (rest, others) = (cell.rest, back.tail)
        Cell(cell.item, () => rotate(rest, others, last))
    }
  } ensuring (res => length(res) == length(front) + back.size + length(done) && steps <= ?)

  // `schedule` is the part of `front` that is not yet evaluated.
  case class Queue(front: Stream, back: List[BigInt], schedule: Stream) {
    def valid: Boolean = frontier(front) == frontier(schedule) && length(schedule) == length(front) - back.size
  }

  @inline
  private def advance(front: Stream, back: List[BigInt], schedule: Stream): Queue = schedule match {
    case cell: Cell => Queue(front, back, cell.rest)
    case End =>
      val rotated = rotate(front, back, End)
      Queue(rotated, List(), rotated)
  }

  def empty: Queue = Queue(End, List(), End) ensuring (_.valid)

  def enqueue(q: Queue, item: BigInt): Queue = {
    require(q.valid)
    advance(q.front, item :: q.back, q.schedule)
  } ensuring (res =>
    resumes(q.front, inSt[Stream], outSt[Stream]) && resumes(q.schedule, inSt[Stream], outSt[Stream]) &&
      res.valid && steps <= ?)

  def dequeue(q: Queue): Queue = {
    require(q.valid && q.front != End)
    q.front match { case cell: Cell => advance(cell.rest, q.back, q.schedule) }
  } ensuring (res =>
    resumes(q.front, inSt[Stream], outSt[Stream]) && resumes(q.schedule, inSt[Stream], outSt[Stream]) &&
      res.valid && steps <= ?)
}
