class Amender:
    def __init__(self, connection, schema):
        pass

    def amended(self, relation):
        return relation

    def leave_alone(self, f):
        pass
