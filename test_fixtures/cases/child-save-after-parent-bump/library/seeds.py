from peewee import AutoField, BooleanField, ForeignKeyField, IntegerField, Model


class Drawer(Model):
    drawer = AutoField()
    packets = IntegerField(default=0)


class Packet(Model):
    drawer = ForeignKeyField(Drawer)
    sown = BooleanField(default=False)


def sow(packet_id):
    packet = Packet.get(Packet.id == packet_id)
    Drawer.update(packets=Drawer.packets - 1).where(Drawer.drawer == packet.drawer).execute()  # may: PGL304
    packet.sown = True
    packet.save()


def empty(drawer_id):
    drawer = Drawer.get(Drawer.drawer == drawer_id)
    Drawer.update(packets=Drawer.packets - 1).where(Drawer.drawer == drawer.drawer).execute()
    drawer.save()  # expect: PGL302
